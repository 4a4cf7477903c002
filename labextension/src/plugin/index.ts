// The JupyterLab plug-in.

import { documents } from "./documents";
import { notebooks } from "./notebooks";

export default [notebooks, documents];
