// Runs before the first paint, so that a reload at night never flashes white.
document.documentElement.dataset.palette =
  localStorage.getItem("palette") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "night" : "day");
