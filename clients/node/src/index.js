export { GapError, PgbatonError, RequestError, StartError, UnavailableError } from "./errors.js";
export { Node } from "./node.js";
