const [search, fold] = [document.getElementById("search"), document.getElementById("fold")];

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target === search) return;
  event.preventDefault();
  search?.focus();
});

if (fold !== null) {
  let open = true;
  fold.hidden = false;
  fold.addEventListener("click", () => {
    open = !open;
    for (const entry of document.querySelectorAll("details")) entry.open = open;
    fold.textContent = open ? "Collapse all" : "Expand all";
  });
}
