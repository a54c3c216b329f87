// Node queues what a full pipe does not take, and loses it at an exit, a throw or a kill. So writes wait instead.
"use strict";

for (const stream of [process.stdout, process.stderr]) Reflect.get(stream, "_handle")?.setBlocking(true);
delete require.cache[__filename];
