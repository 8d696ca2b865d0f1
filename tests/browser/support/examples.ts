import { expect } from '@playwright/test';
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { Task } from './api';

type Command = [program: string, ...flags: string[]];

/** Runs a copied example as a user would, and gives what it prints. */
export async function outputOf([program, ...flags]: Command, code: string, key = '') {
  const env = { ...process.env, PORTICO_KEY: key, no_proxy: '*' };
  return (await promisify(execFile)(program, [...flags, code], { env })).stdout;
}

/** Runs an example that calls by A2A, and gives its task. */
export async function run(command: Command, code: string, key = '') {
  const output = await outputOf(command, code, key);
  expect(output).toContain('"task"');
  return (JSON.parse(output) as { result: { task: Task } }).result.task;
}
