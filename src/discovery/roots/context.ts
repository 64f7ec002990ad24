import type { Config } from "../../config/repository/config.ts";
import type { DiscoveryRequest } from "../../domain/stacks/discovery.ts";
import type { Checked } from "../../domain/text/problem.ts";
import type { Tree } from "../git/tree.ts";
import type { Reader } from "../modules/codebase.ts";
import type { RepositoryName } from "./root.ts";
import type { TreeScan } from "./tree-scan.ts";

/** What all the scans of one request share. */
export interface Context extends Reader, RepositoryName {
  /** Set by `ScanCache`, which may have the scan from an earlier request. */
  scanDefaultBranch?: (
    tree: Tree,
    config: Config,
    lists: DiscoveryRequest["lists"],
    context: Context,
  ) => Promise<Checked<TreeScan>>;
}
