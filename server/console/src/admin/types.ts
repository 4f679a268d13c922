export interface Caller {
  project: string;
  is_admin: boolean;
}

export interface Project {
  name: string;
  models: string[] | null;
  upstream_keys: string[];
  requests_per_minute: number | null;
  concurrent_runs: number | null;
  storage_bytes: number | null;
  retention_days: number | null;
  disabled: boolean;
  stored_bytes: number;
}

export type Role = "member" | "admin" | "gateway" | "metrics";

export interface Key {
  id: string;
  name: string;
  role: Role;
  may_inspect: boolean;
  hint: string;
  created_at: number;
  /** Only when it has just been made or rotated. */
  secret?: string;
}

export interface Health {
  id: string;
  backend: string;
  is_default: boolean;
  reachable: boolean | null;
  problem: string | null;
  context_window: number | null;
  tools: "native" | "emulated" | "none";
}

export interface DayUsage {
  day: string;
  project: string;
  model: string;
  runs: number;
  prompt_tokens: number;
  completion_tokens: number;
  total_tokens: number;
}
