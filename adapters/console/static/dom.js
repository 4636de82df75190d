// Views describe the page with `h`, and `patch` changes only what differs, so a refresh keeps focus and scroll.
// A string is only ever a text node or an attribute's value.

const SVG = "http://www.w3.org/2000/svg";
const shown = new WeakMap();
const afterPatching = [];

/** `selector` is `tag.class.class`. `key` identifies a child among its siblings, and `patched` gets the element once
 * the whole page is in place. */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  const hasProps = props?.constructor === Object;
  const given = hasProps ? { ...props } : {};
  given.class = [...classes, given.class].filter(Boolean).join(" ") || null;
  return new Description(tag || "div", given, hasProps ? children : [props, ...children]);
}

class Description {
  constructor(tag, props, children) {
    Object.assign(this, { tag, props, children });
  }
}

export function render(root, ...children) {
  const focused = document.activeElement;
  const around = focusableAround(root.contains(focused) ? focused : null);
  patchChildren(root, children);
  // An element loses the focus when it is moved or removed. If it is gone, what held it takes its place.
  if (document.activeElement === document.body) around.find((each) => each.isConnected)?.focus({ preventScroll: true });
  for (const call of afterPatching.splice(0)) call();
}

function focusableAround(element) {
  return element ? [element, ...focusableAround(element.parentElement?.closest("[tabindex]"))] : [];
}

function patchChildren(parent, children) {
  const existing = new Map([...parent.childNodes].map((node) => [shown.get(node)?.key, node]));
  const wanted = [];
  // A child that is left out still counts, so that those after it keep their identity.
  children.flat(Infinity).forEach((child, index) => {
    if (child == null || child === false || child === "") return;
    const key = child instanceof Description ? `${child.tag} ${child.props.key ?? `#${index}`}` : `text #${index}`;
    wanted.push([key, child, existing.get(key)]);
    existing.delete(key);
  });
  const kept = new Set(wanted.map(([, , node]) => node));
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const [key, child, found] of wanted) {
    const node = found ?? create(parent, child);
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    patchNode(node, key, child);
  }
}

function create(parent, child) {
  if (!(child instanceof Description)) return document.createTextNode("");
  const isDrawing = child.tag === "svg" || parent.namespaceURI === SVG;
  return isDrawing ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
}

function patchNode(node, key, child) {
  const before = shown.get(node)?.props ?? {};
  shown.set(node, { key, props: child.props });
  if (!(child instanceof Description)) {
    if (node.data !== String(child)) node.data = child;
    return;
  }
  patchChildren(node, child.children);
  for (const name of Object.keys({ ...before, ...child.props })) {
    if (before[name] !== child.props[name]) setProp(node, name, child.props[name]);
  }
  if (child.props.patched) afterPatching.push(() => child.props.patched(node));
}

function setProp(element, name, value) {
  if (name === "key" || name === "patched") return;
  if (name.startsWith("on")) element[name] = value ?? null;
  else if (name === "value") element.value = value ?? "";
  else if (name.startsWith("--")) element.style.setProperty(name, value ?? "");
  else if (value == null || (value === false && !name.startsWith("aria-"))) element.removeAttribute(name);
  else element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
}
