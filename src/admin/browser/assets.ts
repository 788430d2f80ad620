export const STYLESHEET_PATH = "/assets/manifold.css";

export const STYLESHEET = `
:root {
  color-scheme: light dark;
  --page: #f5f6f8; --surface: #fff; --line: #dcdfe6; --text: #1a1e27; --muted: #596273;
  --accent: #3450d1; --on-accent: #fff; --good: #14693c; --good-tint: #e2f5ea; --bad: #b02525; --bad-tint: #fdebeb;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #101319; --surface: #1a1e27; --line: #313745; --text: #e8eaef; --muted: #9fa8b9;
    --accent: #93a7ff; --on-accent: #101319; --good: #7adba4; --good-tint: #153122; --bad: #ff9d9d; --bad-tint: #3a1b1e;
  }
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--text); font: 1rem/1.55 system-ui, sans-serif; }
header {
  display: flex; flex-wrap: wrap; align-items: center; gap: 0 1.5rem; min-height: 3.25rem; padding: 0 1.5rem; font-size: .875rem;
  background: var(--surface); border-bottom: 1px solid var(--line);
}
.brand { display: flex; align-items: center; gap: .5rem; min-height: 3.25rem; color: inherit; font-weight: 700; font-size: 1rem; text-decoration: none; }
.corner { display: flex; flex: 1 1 0; align-items: center; justify-content: end; gap: .75rem; min-width: 8rem; white-space: nowrap; }
.corner > span { overflow: hidden; text-overflow: ellipsis; }
.corner button { padding: .2rem .7rem; }
main { max-width: 42rem; margin: 3rem auto; padding: 0 1.25rem; overflow-wrap: anywhere; }
h1 { margin: 0 0 1rem; font-size: 1.6rem; line-height: 1.25; letter-spacing: -.015em; }
h2 { margin: 0; font-size: 1.05rem; }
p { margin: 0 0 1rem; }
a { color: var(--accent); }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
.card { padding: 1.5rem; background: var(--surface); border: 1px solid var(--line); border-radius: .75rem; }
.card > :last-child { margin-bottom: 0; }
.rows { margin: 0; padding: 0; list-style: none; }
.rows > li { display: flex; flex-wrap: wrap; align-items: center; gap: .6rem; padding: 1rem 1.5rem; }
.rows > li + li { border-top: 1px solid var(--line); }
.rows > li > :first-child { flex: 1 1 14rem; }
.muted { color: var(--muted); font-size: .9rem; }
.badge { margin-left: .4rem; padding: .1rem .55rem; border-radius: 1rem; font-size: .78rem; font-weight: 600; }
.notice { padding: .75rem 1rem; border-radius: .5rem; }
.good { background: var(--good-tint); color: var(--good); }
.bad { background: var(--bad-tint); color: var(--bad); }
label { display: block; margin-bottom: .35rem; font-weight: 600; }
input {
  width: 100%; margin-bottom: 1rem; padding: .55rem .75rem; font: inherit; color: inherit;
  background: var(--page); border: 1px solid var(--muted); border-radius: .5rem;
}
button, .button {
  display: inline-block; padding: .45rem 1rem; font: inherit; font-weight: 600; text-decoration: none; cursor: pointer;
  color: var(--text); background: var(--surface); border: 1px solid var(--line); border-radius: .5rem;
}
button:hover, .button:hover { border-color: var(--muted); }
.primary { color: var(--on-accent); background: var(--accent); border-color: var(--accent); }
`;

export const ICON_PATH = "/assets/manifold.svg";

export const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">
<rect width="24" height="24" rx="6" fill="#3450d1"/>
<path d="M5 12h14M9 12c5 0 3-5.5 10-5.5M9 12c5 0 3 5.5 10 5.5" fill="none" stroke="#fff" stroke-width="2" stroke-linecap="round"/>
</svg>`;
