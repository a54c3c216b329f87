process.env.TEST_STORE = "postgres";
await import("../dialects.test.js");
