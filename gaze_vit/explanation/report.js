const gallery = document.getElementById("gallery");
const cards = [...gallery.children];
const control = id => document.getElementById(id);

// Each picture is stored once. The panels under a map or under the gaze borrow it.
for (const card of cards) {
  const source = card.querySelector(".source").src;
  for (const copy of card.querySelectorAll(".copy")) copy.src = source;
}

const agreement = card => JSON.parse(card.dataset.agreement)[control("map").value];
const confidence = card => Number(card.dataset.confidence);
const KEYS = {
  errors: card => ({ wrong: -confidence(card), right: confidence(card) })[card.dataset.result],
  unsure: confidence,
  sure: card => -confidence(card),
  disagreement: agreement,
  name: card => Number(card.dataset.position),
};
const FILTERS = {
  all: () => true,
  wrong: card => card.dataset.result === "wrong",
  right: card => card.dataset.result === "right",
  unsure: card => confidence(card) < Number(gallery.dataset.unsure),
  disagreeing: card => (agreement(card) ?? 1) < Number(gallery.dataset.disagreeing),
};

function arrange() {
  const map = control("map").value;
  const part = control("part").value;
  const search = control("search").value.trim().toLowerCase();
  const keys = new Map(cards.map(card => [card, KEYS[control("sort").value](card) ?? Number.MAX_VALUE]));
  for (const [place, card] of cards.toSorted((a, b) => keys.get(a) - keys.get(b)).entries()) {
    card.hidden = !(
      FILTERS[control("show").value](card) &&
      (part === "all" || card.dataset.part === part) &&
      card.querySelector("h3").textContent.toLowerCase().includes(search)
    );
    if (gallery.children[place] !== card) gallery.insertBefore(card, gallery.children[place]);
  }
  for (const element of document.querySelectorAll("[data-map]")) element.hidden = element.dataset.map !== map;
  control("count").textContent = `${cards.filter(card => !card.hidden).length} of ${cards.length} images`;
}

function restyle() {
  gallery.style.setProperty("--opacity", control("opacity").value);
  gallery.classList.toggle("large", control("large").checked);
  gallery.classList.toggle("ordered", control("order")?.checked ?? false);
}

for (const id of ["map", "sort", "show", "part", "search"]) control(id).addEventListener("input", arrange);
for (const id of ["opacity", "large", "order"]) control(id)?.addEventListener("input", restyle);
arrange();
restyle();
