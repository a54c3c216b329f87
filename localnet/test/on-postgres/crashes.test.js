process.env.TEST_STORE = "postgres";
await import("../crashes.test.js");
