import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  js.configs.recommended,
  { languageOptions: { sourceType: "commonjs", globals: globals.node } },
  { files: ["localnet/**", "clients/**", "sdk/**"], languageOptions: { sourceType: "module" } },
  ...typescript.configs.recommended.map((config) => ({ ...config, files: ["**/*.ts"] })),
  { files: ["**/playground/page/**"], languageOptions: { sourceType: "module", globals: globals.browser } },
  { ignores: ["**/.venv"] },
];
