// The entry of /me/approvals.
import { ApprovalsPage } from "./approvals/page.js";

new ApprovalsPage(document.getElementById("approvals")!).start();
