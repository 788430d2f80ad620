import { join } from "node:path";
import express, { type Router } from "express";
import type { HtmlPage } from "../browser/page.js";

/** By way of the package's root, so that it is the same folder whether this runs from src or from dist. */
const BUILT = join(import.meta.dirname, "../../../dist/admin/console");
const STYLESHEETS = ["frame", "controls", "data"].map((name) => `/assets/styles/${name}.css`);

export function assetsOf(entry: "console" | "connect"): HtmlPage["assets"] {
  return { script: `/assets/client/${entry}.js`, stylesheets: STYLESHEETS };
}

/** They hold no data, so anyone may read them. */
export function assetRoutes(): Router {
  const router = express.Router();
  for (const folder of ["client", "styles"]) {
    const files = express.static(join(BUILT, folder), {
      index: false,
      redirect: false,
      setHeaders: (response) => response.setHeader("x-content-type-options", "nosniff"),
    });
    router.use(`/assets/${folder}`, files);
  }
  return router;
}
