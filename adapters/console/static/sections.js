// The views that the sidebar lists. The first nine have the keys 1 to 9.

export const SECTIONS = [
  { section: "overview", path: "", label: "Overview", icon: "overview" },
  { section: "jobs", label: "Jobs", icon: "job" },
  { section: "events", label: "Events", icon: "flag" },
  { section: "graph", label: "Graph", icon: "graph" },
  { section: "log", label: "Log", icon: "log" },
  { section: "runs", label: "Runs", icon: "play" },
  { section: "schedules", label: "Schedules", icon: "clock" },
  { section: "approvals", label: "Approvals", icon: "check" },
  { section: "resources", label: "Resources", icon: "lock" },
  { section: "definitions", label: "Definitions", icon: "page" },
  { section: "reports", label: "Reports", icon: "chart" },
].map((each) => ({ path: each.section, ...each }));
