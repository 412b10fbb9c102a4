// The flame graph. Names are a target's own text: they reach the page only through textContent.
"use strict";

/**
 * @typedef {object} Profile
 * @property {number} shown The type to show first.
 * @property {number} lost
 * @property {number} durationNs
 * @property {[name: string, unit: string][]} types
 * @property {string[]} notes
 * @property {[name: string, library: string][]} frames
 * @property {Stack[]} stacks
 *
 * @typedef {[isBase: boolean, values: number[], innermostFirst: number[]]} Stack
 *
 * @typedef {object} Box A node of the tree.
 * @property {number} frame -1 for the root.
 * @property {Box | null} parent
 * @property {number} depth
 * @property {Stack[]} stacks Those that pass through it.
 * @property {number} value
 * @property {number} base
 * @property {Box[] | null} children They are made when first drawn.
 */

const ROW_PX = 22;
const NARROWEST_PX = 1;
const NARROWEST_LABEL_PX = 24;

/** @type {Record<string, [number, string][] | undefined>} */
const STEPS = {
  nanoseconds: [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]],
  bytes: [[2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"], [1, "B"]],
};

/** @param {string} id */
function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @type {Profile} */
const profile = JSON.parse(element("profile").textContent || "");
const isDifference = profile.stacks.some(([isBase]) => isBase);
const graph = element("graph");
const search = /** @type {HTMLInputElement} */ (element("search"));
const typeMenu = /** @type {HTMLSelectElement} */ (element("type"));

const view = {
  type: profile.shown,
  callers: false,
  baseWidths: false,
  /** @type {boolean[] | null} For each frame. */
  matches: null,
};
let root = makeBox(-1, null, profile.stacks);
let zoomed = root;

/**
 * @param {Stack[]} stacks
 * @param {boolean} ofBase A base's values are stored negated.
 */
function sum(stacks, ofBase) {
  let total = 0;
  for (const [isBase, values] of stacks) {
    total += isBase === ofBase ? values[view.type] : 0;
  }
  return ofBase ? 0 - total : total;
}

/**
 * @param {number} frame
 * @param {Box | null} parent
 * @param {Stack[]} stacks
 * @returns {Box}
 */
function makeBox(frame, parent, stacks) {
  const depth = parent ? parent.depth + 1 : 0;
  const [value, base] = [sum(stacks, false), sum(stacks, true)];
  return { frame, parent, depth, stacks, value, base, children: null };
}

/** @param {Box} box */
function nameOf(box) {
  return box.frame < 0 ? "all" : profile.frames[box.frame][0];
}

/**
 * A value that is negative, as growth can be, takes no room.
 * @param {Box} box
 */
function weightOf(box) {
  const stacks = box.stacks.filter(([isBase, values]) => isBase !== values[view.type] > 0);
  return sum(stacks, view.baseWidths);
}

/** @param {Box} box */
function childrenOf(box) {
  if (box.children) {
    return box.children;
  }
  /** @type {Map<number, Stack[]>} */
  const groups = new Map();
  for (const stack of box.stacks) {
    const frames = stack[2];
    if (box.depth < frames.length) {
      const frame = frames[view.callers ? box.depth : frames.length - 1 - box.depth];
      const group = groups.get(frame) || [];
      group.push(stack);
      groups.set(frame, group);
    }
  }
  box.children = [...groups].map(([frame, stacks]) => makeBox(frame, box, stacks));
  return box.children.sort((left, right) => right.value + right.base - left.value - left.base);
}

/** @param {number} value */
function amount(value, type = view.type) {
  const unit = profile.types[type][1];
  const steps = Object.keys(STEPS).includes(unit) ? STEPS[unit] : undefined;
  const step = (steps || []).find(([size]) => Math.abs(value) >= size);
  return step ? `${Number((value / step[0]).toFixed(2))} ${step[1]}` : value.toLocaleString("en");
}

/**
 * @param {number} part
 * @param {number} whole
 */
function percent(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
}

/** @param {Box} box */
function describe(box) {
  const library = box.frame < 0 ? "" : profile.frames[box.frame][1];
  const name = nameOf(box) + (library ? ` in ${library}` : "");
  const now = `${name}: ${amount(box.value)} (${percent(box.value, root.value)})`;
  const change = box.value - box.base;
  return isDifference
    ? `${now}, was ${amount(box.base)}: ${change < 0 ? "" : "+"}${amount(change)}`
    : now;
}

/** @param {string} text */
function hash(text) {
  return [...text].reduce((total, sign) => (total * 31 + sign.charCodeAt(0)) % 997, 7);
}

/**
 * In a difference, red has grown and blue has shrunk. Otherwise each library has a hue.
 * @param {Box} box
 */
function colourOf(box) {
  if (isDifference) {
    const change = (box.value - box.base) / (Math.max(Math.abs(box.value), Math.abs(box.base)) || 1);
    const strength = Math.min(Math.abs(change), 1);
    return `hsl(${change > 0 ? 4 : 214} ${Math.min(strength * 400, 90)}% ${88 - 20 * strength}%)`;
  }
  if (box.frame < 0 || nameOf(box).startsWith("[")) {
    return "hsl(215 12% 78%)";
  }
  const [name, library] = profile.frames[box.frame];
  const hues = /\.so|^\[/.test(library) ? [48, 95, 150, 185, 205] : [22];
  return `hsl(${hues[hash(library) % hues.length] + (hash(name) % 16)} 78% ${68 + (hash(name) % 9)}%)`;
}

/**
 * @param {Box} box
 * @param {number} left
 * @param {number} width Both in pixels.
 */
function drawBox(box, left, width) {
  const button = document.createElement("button");
  button.className = "frame";
  button.classList.toggle("above", box.depth < zoomed.depth);
  button.classList.toggle("match", Boolean(view.matches && view.matches[box.frame]));
  button.textContent = width < NARROWEST_LABEL_PX ? "" : nameOf(box);
  button.setAttribute("aria-label", nameOf(box));
  Object.assign(button.style, {
    left: `${left}px`,
    width: `${width}px`,
    top: `${box.depth * ROW_PX}px`,
    background: colourOf(box),
  });
  button.onmouseenter = button.onfocus = () => {
    element("detail").textContent = describe(box);
  };
  button.onclick = () => zoom(box);
  return button;
}

function draw() {
  const boxes = document.createDocumentFragment();
  const fullWidth = graph.clientWidth;
  for (let above = zoomed.parent; above; above = above.parent) {
    boxes.prepend(drawBox(above, 0, fullWidth));
  }
  const scale = fullWidth / (weightOf(zoomed) || 1);
  const pending = [{ box: zoomed, left: 0, width: fullWidth }];
  let deepest = 0;
  for (const { box, left, width } of pending) {
    boxes.append(drawBox(box, left, width));
    deepest = box.depth;
    let next = left;
    for (const child of childrenOf(box)) {
      const childWidth = weightOf(child) * scale;
      if (childWidth >= NARROWEST_PX) {
        pending.push({ box: child, left: next, width: childWidth });
      }
      next += childWidth;
    }
  }
  graph.style.height = `${(deepest + 1) * ROW_PX}px`;
  graph.replaceChildren(boxes);
}

/** @param {Box} box */
function zoom(box) {
  zoomed = box;
  element("reset").toggleAttribute("disabled", box === root);
  element("detail").textContent = describe(box);
  draw();
}

/**
 * Text that is no regular expression, such as "operator(", stands for itself.
 * @param {string} text
 * @returns {(name: string) => boolean}
 */
function matcherFor(text) {
  try {
    const pattern = new RegExp(text, "i");
    return (name) => name.includes(text) || pattern.test(name);
  } catch {
    return (name) => name.includes(text);
  }
}

function findMatches() {
  const matcher = matcherFor(search.value);
  const matches = profile.frames.map(([name]) => matcher(name));
  const stacks = profile.stacks.filter((stack) => stack[2].some((frame) => matches[frame]));
  const share = percent(sum(stacks, view.baseWidths), sum(profile.stacks, view.baseWidths));
  view.matches = search.value ? matches : null;
  graph.classList.toggle("searching", Boolean(search.value));
  element("matched").textContent = search.value ? `${share} matched` : "";
}

function summarise() {
  const truncated = profile.stacks.filter(
    ([, , frames]) => profile.frames[frames[frames.length - 1]][0] === "[truncated]"
  );
  const parts = [`${profile.types[view.type][0]}: ${amount(root.value)}`];
  if (profile.durationNs) {
    parts[0] += ` over ${(profile.durationNs / 1e9).toFixed(1)} s`;
  }
  if (isDifference) {
    parts.push(`the base had ${amount(root.base)}; red has grown, blue has shrunk`);
  }
  parts.push(`${percent(sum(truncated, false), root.value)} in truncated stacks`);
  parts.push(`${profile.lost} lost`);
  element("summary").textContent = parts.join(" · ");
}

/** @param {Partial<typeof view>} change */
function show(change) {
  Object.assign(view, change);
  const pressed = {
    callees: !view.callers,
    callers: view.callers,
    after: !view.baseWidths,
    before: view.baseWidths,
  };
  for (const [id, isPressed] of Object.entries(pressed)) {
    element(id).setAttribute("aria-pressed", String(isPressed));
  }
  root = makeBox(-1, null, profile.stacks);
  summarise();
  findMatches();
  zoom(root);
}

function start() {
  profile.types.forEach(([name], index) => typeMenu.add(new Option(name, String(index))));
  typeMenu.value = String(view.type);
  for (const note of profile.notes) {
    element("notes").appendChild(document.createElement("li")).textContent = `Note: ${note}`;
  }
  element("sides").hidden = !isDifference;
  typeMenu.onchange = () => show({ type: Number(typeMenu.value) });
  element("callees").onclick = () => show({ callers: false });
  element("callers").onclick = () => show({ callers: true });
  element("after").onclick = () => show({ baseWidths: false });
  element("before").onclick = () => show({ baseWidths: true });
  element("reset").onclick = () => zoom(root);
  search.oninput = () => {
    findMatches();
    draw();
  };
  document.onkeydown = (event) => {
    if (event.key === "Escape") {
      zoom(root);
    } else if (event.key === "/" && event.target !== search) {
      event.preventDefault();
      search.focus();
    }
  };
  show({});
  new ResizeObserver(draw).observe(graph);
}

start();
