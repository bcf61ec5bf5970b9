const [gallery, reader, flip, onlyFlagged, large, showing] =
  ["gallery", "reader", "flip", "only-flagged", "large", "showing"].map(id => document.getElementById(id));

function update() {
  let count = 0;
  for (const card of gallery.children) {
    const lines = card.querySelectorAll("polyline"), keys = [...card.querySelectorAll(".key")];
    keys.forEach((key, n) => {
      const otherReader = reader.value !== "" && key.dataset.reader !== reader.value;
      key.hidden = otherReader || (onlyFlagged.checked && !("flagged" in key.dataset));
      lines[n].toggleAttribute("hidden", key.hidden);
    });
    card.hidden = keys.every(key => key.hidden);
    count += !card.hidden;
  }
  gallery.classList.toggle("single", reader.value !== "" || onlyFlagged.checked);
  gallery.classList.toggle("large", large.checked);
  gallery.style.setProperty("--flip", flip.value);
  showing.textContent = `${count} ${count === 1 ? "image" : "images"}`;
}

if (reader) {
  document.querySelector(".controls").addEventListener("change", update);
  for (const link of document.querySelectorAll("#flagged-table a")) {
    link.addEventListener("click", () => { reader.value = ""; update(); });
  }
  update();
}
