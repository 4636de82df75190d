// What surrounds every view: navigation, the time bar, and banners.

import { h } from "../dom.js";
import { dateTime, number, sentence } from "../format.js";
import { href, hrefWith } from "../route.js";
import { SECTIONS } from "../sections.js";
import { signOut } from "../session.js";
import { store } from "../store.js";
import { commandButton } from "./command.js";
import { icon } from "./icon.js";
import { empty } from "./parts.js";
import { showShortcuts } from "./shortcuts.js";
import { timeBar } from "./time-bar.js";

const THEME_KEY = "latchlog.theme";

document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? "";

export function shell() {
  const { page, summary, loading } = store;
  const alerts = summary?.alert_count ? `(${number(summary.alert_count)}) ` : "";
  document.title = page ? `${alerts}${page.view.title(page.route)} · Latchlog` : "Latchlog";
  const skip = h("button.skip", { onclick: () => document.querySelector("main").focus() }, "Skip to the content");
  return h(
    ".shell",
    { key: "shell", class: page?.route.at != null ? "past" : null },
    skip,
    sidebar(),
    h(
      ".stage",
      h(".top", { class: loading ? "loading" : null }, summary && timeBar(), h("div", { role: "status" }, banners())),
      h("main", { tabindex: -1, "aria-busy": loading }, page && h(".view", { key: page.route.path }, content(page))),
    ),
  );
}

function content({ view, route, data, error }) {
  if (!error) return view.render(data, route);
  const problem = empty(
    sentence(error.message),
    route.at != null ? "You are looking at the past." : !view.frame && h("a", { href: href("") }, "Go to the overview"),
  );
  return [view.frame?.(route), h(".panel", { key: "problem", role: "alert" }, problem)];
}

function sidebar() {
  const { me, page, summary } = store;
  const link = ({ section, path, label, icon: name }) =>
    h(
      "a",
      { href: href(path), "aria-current": page?.route.section === section && "page" },
      icon(name),
      label,
      section === "overview" &&
        summary?.alert_count > 0 &&
        h("span.badge.bad", icon("bell"), number(summary.alert_count)),
    );
  const tool = (label, name, onclick) => h("button.plain", { "aria-label": label, title: label, onclick }, icon(name));
  const role = me.commands.length > 0 ? `${me.role} role` : `${me.role} role, read-only`;
  return h(
    "aside.sidebar",
    h(".brand", h("img", { src: "console/logo.svg", alt: "" }), "Latchlog"),
    h("nav", { "aria-label": "Views" }, SECTIONS.map(link)),
    h(
      "footer",
      h(
        ".who",
        h("strong", me.name),
        h("span.muted", role),
        me.scope.length > 0 && h("span.muted", me.scope.join(" ")),
      ),
      tool("Switch between light and dark", "theme", switchTheme),
      tool("Keyboard shortcuts", "question", showShortcuts),
      tool("Sign out", "exit", signOut),
    ),
  );
}

function banners() {
  const { outage, page, summary } = store;
  const banner = (tone, name, lead, text, action) =>
    h(`.banner.${tone}`, { key: name }, icon(name), h("p", h("strong", lead), " ", text), action);
  return [
    outage && banner("bad", "cross", "Reconnecting.", `${sentence(outage)} What you see may be out of date.`),
    page?.route.at != null &&
      banner(
        "held",
        "history",
        "The past, read-only.",
        page.error
          ? ""
          : `This is how things stood at ${dateTime(summary.time)}, position ${number(summary.position)}.`,
        h("a.button", { href: hrefWith({ at: null }) }, "Back to now"),
      ),
    summary?.paused &&
      banner(
        "warn",
        "pause",
        "The engine is paused.",
        "No job starts and no schedule fires.",
        commandButton("Resume", "the engine", { type: "engine.resume" }),
      ),
  ];
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem(THEME_KEY, (dataset.theme = isDark ? "light" : "dark"));
}
