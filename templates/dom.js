// Builds elements. A string only ever becomes a text node, so no foreign text is read as markup.

/** @typedef {Node | string | false | null | undefined} Child */

// biome-ignore lint/correctness/noUnusedVariables: the scripts that follow it in the page use it
const dom = {
  /**
   * Writes the characters that hide or reorder text as escapes. Tabs and line breaks stay.
   * @param {string} text
   */
  visible: (text) =>
    text.replace(/[^\P{Cc}\n\t]|[\u2028-\u202e\u2066-\u2069]/gu, (c) => `\\u{${c.charCodeAt(0).toString(16)}}`),

  /**
   * @param {string} selector A tag and its classes, such as `p.muted`.
   * @param {(Child | Child[])[]} children
   */
  make(selector, ...children) {
    const [tag = "", ...classes] = selector.split(".");
    const element = document.createElement(tag);
    element.className = classes.join(" ");
    for (const child of children.flat()) {
      if (child) element.append(typeof child === "string" ? dom.visible(child) : child);
    }
    return element;
  },

  /**
   * @param {string} text
   * @param {() => void} act
   */
  button(text, act) {
    const button = dom.make("button", text);
    button.addEventListener("click", act);
    return button;
  },

  /** @param {unknown} value */
  json: (value) => dom.make("code", JSON.stringify(value, null, 1).replace(/\n */g, " ")),

  /**
   * @param {string[]} head
   * @param {(Child | Child[])[][]} rows
   * @param {string} none What to say if there are no rows.
   */
  table(head, rows, none) {
    if (rows.length === 0) return dom.make("p.muted", none);
    /** @type {(tag: string, cells: (Child | Child[])[]) => HTMLElement} */
    const row = (tag, cells) => dom.make("tr", ...cells.map((cell) => dom.make(tag, cell)));
    const body = rows.map((cells) => row("td", cells));
    return dom.make("div.scroll", dom.make("table", dom.make("thead", row("th", head)), dom.make("tbody", body)));
  },
};
