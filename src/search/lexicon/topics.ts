import { BUSINESS_TOPICS } from "./business-topics.js";
import { ENGINEERING_TOPICS } from "./engineering-topics.js";
import { GENERAL_TOPICS } from "./general-topics.js";
import { PhraseTable } from "./phrase-table.js";

/** The general words that tools use, each with what people say for them. Both are searched for. */
export const TOPICS: PhraseTable = new PhraseTable(GENERAL_TOPICS + ENGINEERING_TOPICS + BUSINESS_TOPICS);
