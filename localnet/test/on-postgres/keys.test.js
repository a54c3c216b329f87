process.env.TEST_STORE = "postgres";
await import("../keys.test.js");
