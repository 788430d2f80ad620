// The entry of /me/approvals.
import { ApprovalsPage } from "./approvals/page.js";
import { showPendingCount } from "./core/pending-count.js";

new ApprovalsPage(document.getElementById("approvals")!).start();
showPendingCount();
