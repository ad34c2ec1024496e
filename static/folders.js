// A form sends files without their paths, and a database must stay beside its own -wal. So a folder goes as a tar.

const BLOCK = 512;
const encode = (text) => new TextEncoder().encode(text);
const padding = (size) => new Uint8Array((BLOCK - (size % BLOCK)) % BLOCK);

function header(type, size) {
  const block = new Uint8Array(BLOCK);
  const put = (at, text) => block.set(encode(text), at);
  put(0, "file");
  put(124, size.toString(8).padStart(11, "0"));
  put(148, " ".repeat(8)); // The checksum counts its own place as spaces.
  put(156, type);
  put(257, "ustar\u000000");
  put(148, `${block.reduce((sum, byte) => sum + byte).toString(8).padStart(6, "0")}\0`);
  return block;
}

// An extended header holds a path of any length and script. It starts with its own length, digits included.
function member(path, file) {
  const rest = ` path=${path}\n`;
  const size = encode(rest).length;
  const name = encode(`${size + String(size + String(size).length).length}${rest}`);
  return [header("x", name.length), name, padding(name.length), header("0", file.size), file, padding(file.size)];
}

async function* filesUnder(entry) {
  if (entry.isFile) {
    yield [entry.fullPath.slice(1), await new Promise((resolve, reject) => entry.file(resolve, reject))];
  } else if (entry.name !== ".git") {
    const reader = entry.createReader();
    const more = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    for (let children = await more(); children.length; children = await more()) {
      for (const child of children) yield* filesUnder(child);
    }
  }
}

export async function packed(entries) {
  const parts = [];
  for (const entry of entries) {
    for await (const [path, file] of filesUnder(entry)) parts.push(...member(path, file));
  }
  return new File([...parts, new Uint8Array(2 * BLOCK)], `${entries[0].name}.tar`);
}
