import { defineConfig } from "vite";

export default defineConfig({
  // The server gives the page a <base>, so the bundle works under any path prefix.
  base: "./",
  build: {
    outDir: "../locum/static",
    emptyOutDir: true,
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 800,
    cssTarget: ["chrome123", "firefox120", "safari17.5"],
    license: { fileName: "licenses.txt" },
    reportCompressedSize: false,
    // "use client" matters only to server rendering.
    rolldownOptions: { checks: { moduleLevelDirective: false, pluginTimings: false } },
  },
});
