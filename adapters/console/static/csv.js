// CSV in which no cell is a formula.

const FORMULA_START = /^[\s\p{Cc}]*[=+\-@＝＋－＠]/u;
// Without it, Excel reads the file in the machine's own code page.
const BYTE_ORDER_MARK = "\ufeff";

/** `fields` are the headings, and name what is taken from each row. */
export function csvOf(fields, rows) {
  const lines = [fields, ...rows.map((row) => fields.map((field) => row[field]))];
  return BYTE_ORDER_MARK + lines.map((line) => `${line.map(cell).join()}\r\n`).join("");
}

function cell(value) {
  if (value == null || typeof value === "number") return value;
  const text = typeof value === "string" ? value : Object.keys(value).length ? JSON.stringify(value) : "";
  return `"${FORMULA_START.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
}
