// Builds the bundles whose sources have changed. With --check it only says whether any has.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const STATIC = "../jupyflow/widgets/static";
const COMMON = ["build.mjs", "package.json", "package-lock.json", "src/host.ts"];

const read = (path) => readFileSync(path, "utf8").replaceAll("\r\n", "\n");

function hashOf(folder) {
  const own = readdirSync(folder).filter((name) => /\.(tsx?|css)$/.test(name));
  const paths = [...COMMON, ...own.sort().map((name) => `${folder}/${name}`)];
  const texts = JSON.stringify(paths.map((path) => [path, read(path)]));
  return `${createHash("sha256").update(texts).digest("hex")}\n`;
}

async function surface() {
  const { metafile } = await build({
    entryPoints: { surface: "src/surface/index.tsx", easel: "src/surface/easel.ts" },
    outdir: STATIC,
    bundle: true,
    minify: true,
    format: "esm",
    target: ["chrome111", "firefox121", "safari16.4"],
    legalComments: "none",
    banner: { js: "/* The licences of what this holds are in LICENSES.txt. */" },
    metafile: true,
  });
  const used = Object.keys(metafile.inputs).map((path) =>
    /.*node_modules\/(@.+?\/)?[^/]+/.exec(path),
  );
  const licences = [...new Set(used.flatMap((found) => found?.[0] ?? []))].sort().map((folder) => {
    const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
    const { name, license } = JSON.parse(read(`${folder}/package.json`));
    return `${name}\n\n${file ? read(`${folder}/${file}`).trim() : license}\n`;
  });
  writeFileSync(`${STATIC}/LICENSES.txt`, licences.join("\n---\n\n"));
}

async function plugin() {
  await build({
    entryPoints: ["src/plugin/index.ts"],
    outfile: "build/plugin.js",
    bundle: true,
    format: "esm",
    packages: "external",
  });
  const core = "node_modules/@jupyterlab/core-meta/core.package.json";
  execFileSync("jupyter-builder", ["build", ".", "--core-package-file", core], {
    stdio: "inherit",
  });
}

for (const [make, folder] of [
  [surface, STATIC],
  [plugin, "prebuilt"],
]) {
  const [stamp, hash] = [`${folder}/sources.sha256`, hashOf(`src/${make.name}`)];
  if (existsSync(stamp) && read(stamp) === hash) continue;
  if (process.argv.includes("--check")) {
    console.error(`The ${make.name}'s bundle is older than its sources. Run: make bundles`);
    process.exitCode = 1;
  } else {
    await make();
    writeFileSync(stamp, hash);
  }
}
