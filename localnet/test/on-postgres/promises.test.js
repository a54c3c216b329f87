process.env.TEST_STORE = "postgres";
await import("../promises.test.js");
