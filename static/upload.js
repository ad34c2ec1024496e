// The server refuses too large an upload unread, but a browser that is still sending may not show that answer.

const input = document.getElementById("files");

function problem(files) {
  const { mostBytes, mostFiles } = input.dataset;
  if (files.length > mostFiles) return `That is more than ${mostFiles} files. Put them in a zip or tar archive.`;
  const size = files.reduce((sum, file) => sum + file.size, 0);
  return size > mostBytes ? "That is more than the limit. Compress it, or use recovery-console import." : "";
}

input.addEventListener("change", () => {
  input.setCustomValidity(problem([...input.files]));
  input.reportValidity();
});
