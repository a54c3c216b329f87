/* Tests may include this; the code itself is already in their translation unit. */
