import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";

// These modules are exempt. Every other JavaScript file is checked, so add no name to this list.
const EXEMPT_MODULES =
  "desk drafts evidence figures flag item keys marking page server sheet status swap upload viewing zoom";

export default defineConfig([
  globalIgnores([".venv/", ...EXEMPT_MODULES.split(" ").map((name) => `static/js/${name}.js`)]),
  js.configs.recommended,
  { languageOptions: { globals: globals.browser } },
]);
