// The edits that the mapping step makes to `[columns]`.

const BUILT_IN = {
  __key__: ["kafka_key", "string"],
  __value__: ["kafka_value", "string"],
  __partition__: ["kafka_partition", "int"],
  __offset__: ["kafka_offset", "bigint"],
  __timestamp__: ["kafka_timestamp", "timestamp"],
  __headers__: ["kafka_headers", "string"],
};

const sameName = (a, b) => a.toLowerCase() === b.toLowerCase();

export function freeName(wanted, isTaken) {
  let name = wanted;
  for (let number = 2; isTaken(name); number += 1) name = `${wanted}_${number}`;
  return name;
}

export class Columns {
  /** `inferred` are the sample's `{ name, from, column_type }`; `schema` is null for a new table. */
  constructor(draft, inferred, schema) {
    Object.assign(this, { draft, inferred, schema });
  }

  /** `{ name, from, type, fixed }` for each column of the table, then for each other in the job. */
  rows() {
    const mapped = Object.entries(this.draft.get("columns") ?? {}).map(([name, reading]) =>
      typeof reading === "object" ? { ...reading, name } : { name, from: String(reading) },
    );
    const inTable = (this.schema?.columns ?? []).map((column) => ({
      name: column.name,
      ...mapped.find(({ name }) => sameName(name, column.name)),
      type: column.column_type,
      fixed: true,
    }));
    return [...inTable, ...mapped.filter(({ name }) => !inTable.some((row) => row.name === name))];
  }

  /** The edit that changes some of a column's keys and keeps its other options. */
  change(name, changes) {
    const old = this.draft.get("columns", name);
    const merged = { ...(typeof old === "object" ? old : { from: old }), ...changes };
    const kept = Object.fromEntries(
      Object.entries(merged).filter(([, value]) => value !== "" && value !== undefined),
    );
    const isPlain = Object.keys(kept).every((key) => key === "from");
    return { path: ["columns", name], value: isPlain ? (kept.from ?? "") : kept };
  }

  remove(name) {
    return { path: ["columns", name], value: null };
  }

  freeName(wanted) {
    return freeName(wanted, (name) => this.rows().some((row) => sameName(row.name, name)));
  }

  /** A new column for a field, with the name and type that the sample suggests. */
  add(from) {
    const known = this.inferred.find((column) => column.from === from);
    const plain = from
      .toLowerCase()
      .replace(/[^\p{L}\p{N}]+/gu, "_")
      .replace(/^_|_$/g, "");
    const [name, type] = known
      ? [known.name, known.column_type]
      : (BUILT_IN[from] ?? [plain || "column", "string"]);
    return this.change(this.freeName(name), { from, type, format: known?.format ?? "" });
  }

  /** Picking a field that is mapped unmaps it. */
  pick(from, target) {
    const rows = this.rows();
    const holder = rows.find((row) => row.from === from);
    if (holder) return [this.remove(holder.name)];
    const open = rows.find((row) => row.name === target) ?? rows.find((row) => !row.from);
    if (open) return [this.change(open.name, { from })];
    return [this.add(from)];
  }

  /** For a new table, that is every field of the sample under its own name. */
  bySameName() {
    const rows = this.rows();
    const unused = this.inferred.filter(({ from }) => !rows.some((row) => row.from === from));
    if (!this.schema) return unused.map(({ from }) => this.add(from));
    const builtIn = Object.entries(BUILT_IN).map(([from, [name]]) => ({ name, from }));
    return rows.flatMap((row) => {
      const match = [...unused, ...builtIn].find(
        ({ name, from }) => sameName(name, row.name) || sameName(from, row.name),
      );
      return match && !row.from ? [this.change(row.name, { from: match.from })] : [];
    });
  }

  /** The first field fills the first column, and so on. */
  bySameRow() {
    return this.rows().map(({ name }, index) =>
      this.inferred[index]
        ? this.change(name, { from: this.inferred[index].from })
        : this.remove(name),
    );
  }

  clear() {
    return this.rows().map(({ name }) => this.remove(name));
  }
}
