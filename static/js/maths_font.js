// Lays the page out, unseen, as soon as the maths font is ready. The page's other modules load meanwhile.

const FONT_TIMEOUT_MS = 500;

// Maths that is laid out before its font arrives is laid out twice, and every line moves. A slow link does not wait.
const font = document.fonts.load('1em "STIX Two Math Core"').catch(() => null);
await Promise.race([font, new Promise((resolve) => setTimeout(resolve, FONT_TIMEOUT_MS))]);
document.documentElement.classList.add("font-ready");
