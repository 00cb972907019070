#!/usr/bin/env node
import { run } from '../dist/packed/index.js';

await run();
