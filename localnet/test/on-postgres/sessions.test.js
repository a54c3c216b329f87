process.env.TEST_STORE = "postgres";
await import("../sessions.test.js");
