import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { languageOptions: { sourceType: "commonjs", globals: globals.node } },
  { files: ["localnet/**", "clients/**"], languageOptions: { sourceType: "module" } },
  { files: ["**/playground/page/**"], languageOptions: { sourceType: "module", globals: globals.browser } },
  { ignores: ["**/.venv"] },
];
