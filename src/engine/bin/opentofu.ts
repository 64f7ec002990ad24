#!/usr/bin/env node
import { openTofuEngine } from "../reference.ts";
import { serve } from "../serve.ts";

await serve(openTofuEngine);
