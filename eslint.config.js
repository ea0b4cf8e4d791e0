import js from "@eslint/js";

// tsc finds undefined names, and knows those that a browser has.
export default [js.configs.recommended, { rules: { "no-undef": "off" } }];
