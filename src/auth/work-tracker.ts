/** A stop that cut a refresh short would lose the only refresh token that is still good. */
export interface WorkTracker {
  finishBeforeStop<T>(work: Promise<T>): Promise<T>;
}
