// What the tests of MCP share.
import assert from "node:assert/strict";

export const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";

/** Checks what OpenAI's strict mode and smolagents need of a schema, at every level. */
export function assertPortable(schema, path) {
  const types = [schema.type].flat();
  assert.ok(schema.type, `${path} has no type`);
  const keywords = ["type", "description", "properties", "required", "items", "enum", "minimum", "nullable"];
  for (const keyword of Object.keys(schema)) assert.ok(keywords.includes(keyword), `${path} has ${keyword}`);
  if (types.includes("array")) assertPortable(schema.items, `${path}[]`);
  if (!types.includes("object")) return;
  assert.notDeepEqual(schema.properties ?? {}, {}, `${path} has no fields`);
  for (const [name, field] of Object.entries(schema.properties)) {
    const isOptional = !schema.required?.includes(name);
    assert.deepEqual([field.nullable === true, field.type?.includes("null")], [isOptional, isOptional], name);
    assertPortable(field, `${path}.${name}`);
  }
}

/** As a model in strict mode sends `value`: with null for every other field. */
export function withNulls(schema, value) {
  if (Array.isArray(value)) return value.map((item) => withNulls(schema.items, item));
  if (!schema.properties || value === undefined) return value ?? null;
  return Object.fromEntries(Object.entries(schema.properties).map(([name, it]) => [name, withNulls(it, value[name])]));
}
