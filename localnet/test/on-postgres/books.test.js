process.env.TEST_STORE = "postgres";
await import("../books.test.js");
