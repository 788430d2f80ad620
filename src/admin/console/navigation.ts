import { APPROVALS_PATH } from "../../guards/approvals/call-approvals.js";
import { html, type Html } from "../browser/html.js";

export const UPSTREAMS = { id: "upstreams", path: "/admin", title: "Upstreams" };
export const CONNECT = { id: "connect", path: "/me", title: "Connect" };
export const SIGN_INS = { id: "sign-ins", path: "/me/sign-ins", title: "Your sign-ins" };
export const APPROVALS = { id: "approvals", path: APPROVALS_PATH, title: "Approvals" };
export const PEOPLE = { id: "people", path: "/admin/people", title: "People" };
export const ADMIN_SECTIONS = [
  UPSTREAMS,
  { id: "catalog", path: "/admin/catalog", title: "Catalog" },
  { id: "calls", path: "/admin/calls", title: "Calls" },
  { id: "usage", path: "/admin/usage", title: "Usage" },
  { id: "changes", path: "/admin/changes", title: "Changes" },
  { id: "homes", path: "/admin/homes", title: "Homes" },
];

export function navigation(
  current: string,
  isAdmin: boolean,
  hasSignIns: boolean,
  hasApprovals: boolean,
): Html {
  const forAdmins = hasSignIns ? [...ADMIN_SECTIONS, PEOPLE] : ADMIN_SECTIONS;
  const forAnyone = [...(hasApprovals ? [APPROVALS] : []), CONNECT, ...(hasSignIns ? [SIGN_INS] : [])];
  const links = [...(isAdmin ? forAdmins : []), ...forAnyone].map(
    ({ id, path, title }) =>
      html`<a href="${path}" aria-current="${id === current ? "page" : "false"}"
        >${title}<span id="${id}-count"></span
      ></a>`,
  );
  return html`<nav aria-label="Pages">${links}</nav>`;
}
