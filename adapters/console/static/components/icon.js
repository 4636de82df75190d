// Line icons on a 16 by 16 grid.

import { h } from "../dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5";
const PATHS = {
  ring: "M8 3.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 1 0 0-9",
  check: "M3 8.5l3.3 3.3L13 4.5",
  cross: "M4 4l8 8M12 4l-8 8",
  play: "M5 3l8 5l-8 5z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  clock: `${RING}M8 4.5V8l2.5 1.5`,
  hourglass: "M4 2.5h8M4 13.5h8M5 2.5C5 8 11 8 11 13.5M11 2.5C11 8 5 8 5 13.5",
  queue: "M3 4.5h10M3 8h10M3 11.5h6",
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
  eye: "M1.5 8C4 3 12 3 14.5 8C12 13 4 13 1.5 8M8 7.5v1",
  skip: "M3.5 3.5L9.5 8l-6 4.5zM12.5 3.5v9",
  ban: `${RING}M3.6 3.6l8.8 8.8`,
  question: "M5.5 5.5C5.5 2 11 2 10.5 5.7C10.3 7.5 8 7.5 8 10M8 13v.1",
  flag: "M4 14V2.5h8.5L10.5 5.5l2 3H4",
  bell: "M3 11.5C4.5 10 3.5 2.5 8 2.5s3.5 7.5 5 9zM6.8 14h2.4",
  overview: "M2.5 2.5h4.5v6H2.5zM9.5 2.5h4v3h-4zM9.5 8h4v5.5h-4zM2.5 11H7v2.5H2.5z",
  job: "M2 3h12v10H2zM4.8 6.2L6.8 8l-2 1.8M8.5 10h2.5",
  graph: "M1.5 6.5h3v3h-3zM11.5 2h3v3h-3zM11.5 11h3v3h-3zM4.5 8H8M11.5 3.5H8v9h3.5",
  log: "M2.5 3.5h.1M2.5 8h.1M2.5 12.5h.1M5.5 3.5h8M5.5 8h8M5.5 12.5h8",
  lock: "M3.5 7.5h9v6h-9zM5.5 7.5V5a2.5 2.5 0 0 1 5 0v2.5",
  page: "M3.5 2h6l3 3v9h-9zM6 8h4M6 11h4",
  chart: "M2.5 2.5v11h11M6 11V8M9 11V4.5M12 11V6.5",
  history: "M2.3 6A6 6 0 1 1 2.3 10M2 2.5V6h3.5M8 5v3.3l2.2 1.2",
  left: "M10 3.5L5.5 8l4.5 4.5",
  right: "M6 3.5L10.5 8L6 12.5",
  focus: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10M8 8v.1",
  theme: `${RING}M8 1.75v12.5M8 5l4-1.5M8 8l6-1.5M8 11l6-1.5`,
  exit: "M6.5 2.5h-4v11h4M6.5 8H14M11 5l3 3l-3 3",
};

export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: PATHS[name] }));
}
