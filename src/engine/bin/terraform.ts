#!/usr/bin/env node
import { terraformEngine } from "../reference.ts";
import { serve } from "../serve.ts";

await serve(terraformEngine);
