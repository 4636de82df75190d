// Submitting a job, with a box for each parameter of the chosen definition.

import { commandButton } from "./command.js";
import { matchesName } from "./filters.js";

/** Without a `catalog`, the name and the parameters are typed unaided. */
export function submitButton(catalog, definition) {
  function fields({ job = definition ?? "" }) {
    const names = catalog?.ofKind("job").map((each) => each.name) ?? [];
    const declared = Object.entries(catalog?.find("job", job)?.spec.parameters ?? {});
    return [
      {
        name: "job",
        label: "Job definition",
        required: true,
        value: definition,
        suggested: names.filter((name) => matchesName(job, name)),
      },
      // An empty box sends nothing, so that the engine fills in the default and resolves its tokens.
      ...declared.map(([name, fallback]) => ({
        name: `parameter:${name}`,
        label: name,
        required: fallback == null,
        placeholder: fallback,
        json: () => null,
      })),
      {
        name: "parameters",
        label: declared.length ? "Other parameters" : "Parameters",
        kind: "lines",
        placeholder: "NAME=value",
        json: (values) => parametersIn(values, declared),
      },
      { name: "date", label: "Business date", kind: "date" },
      { name: "hold", label: "Submit it held", kind: "checkbox" },
    ];
  }
  return commandButton("Submit", "a job", { type: "job.submit" }, { fields, style: "primary", made: "the job" });
}

function parametersIn(values, declared) {
  const boxes = declared.map(([name]) => [name, values[`parameter:${name}`]]);
  const parameters = new Map(boxes.filter(([, value]) => value));
  for (const line of values.parameters.split(/\r?\n/).filter((each) => each.trim())) {
    const [name, value] = line.split(/=(.*)/s).map((part, index) => (index ? part : part.trim()));
    if (value === undefined) throw new Error(`write the parameter “${line}” as NAME=value`);
    if (parameters.has(name)) throw new Error(`the parameter ${name} is given twice`);
    parameters.set(name, value);
  }
  return JSON.stringify(Object.fromEntries(parameters));
}
