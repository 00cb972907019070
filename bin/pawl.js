#!/usr/bin/env node
import { controllers } from '../dist/packed/controllers.js';
import { run } from '../dist/packed/index.js';

await run(...controllers);
