// The icon of workflows.

import { LabIcon } from "@jupyterlab/ui-components";

export const icon = new LabIcon({
  name: "jupyflow:workflow",
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">
    <path d="M9 5.5c5 0 1 6.5 6 6.5M9 18.5c5 0 1-6.5 6-6.5" fill="none" stroke="#7b8798" stroke-width="1.6"/>
    <rect x="1" y="2" width="8" height="7" rx="1.8" fill="#2f9e6b"/>
    <rect x="1" y="15" width="8" height="7" rx="1.8" fill="#3b82e6"/>
    <rect x="15" y="8.5" width="8" height="7" rx="1.8" fill="#e8772e"/>
  </svg>`,
});
