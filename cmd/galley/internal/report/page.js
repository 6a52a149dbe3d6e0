const attempts = [...document.querySelectorAll("#attempts > tbody")];
const search = document.getElementById("search");
const statusFilter = document.getElementById("status");

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  let shown = 0;
  for (const attempt of attempts) {
    const text = attempt.rows[0].textContent.toLowerCase();
    const wanted = ["", attempt.dataset.status].includes(statusFilter.value) && words.every((word) => text.includes(word));
    attempt.hidden = !wanted;
    shown += wanted;
  }
  document.getElementById("shown").textContent = `${shown} of ${attempts.length}`;
}

function expand(attempt, open) {
  attempt.rows[1].hidden = !open;
  attempt.querySelector("button").setAttribute("aria-expanded", open);
}

function followLink() {
  const attempt = attempts.find((a) => "#" + a.id === location.hash);
  if (attempt) {
    search.value = statusFilter.value = "";
    filter();
    expand(attempt, true);
    attempt.scrollIntoView();
  }
}

for (const attempt of attempts) {
  attempt.querySelector("button").addEventListener("click", () => expand(attempt, attempt.rows[1].hidden));
}
search.addEventListener("input", filter);
statusFilter.addEventListener("input", filter);
window.addEventListener("hashchange", followLink);
filter();
followLink();
