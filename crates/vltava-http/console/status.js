// The shape of `GET /status`.

/**
 * @typedef {object} Status
 * @property {string} application
 * @property {Description} topology
 * @property {(Instance | Absentee)[]} instances
 *
 * @typedef {{ subtopologies: Operator[][], globals: { store: string, reads: string }[] }} Description
 *
 * @typedef {object} Operator
 * @property {number} id
 * @property {string} name
 * @property {string} kind
 * @property {number[]} parents
 * @property {string | null} reads A topic, or a pattern between slashes.
 * @property {string | null} writes
 * @property {string[]} stores
 *
 * @typedef {{ server: string, is_self: boolean, error: string }} Absentee An instance that did not answer.
 *
 * @typedef {object} Instance
 * @property {string} server
 * @property {boolean} is_self
 * @property {number} time_ms
 * @property {string} state
 * @property {boolean} ready
 * @property {string | null} trouble Why it is not live.
 * @property {string | null} last_error The last error that ended a stream thread.
 * @property {Task[]} tasks
 * @property {Restore[]} restores
 * @property {Miss[]} misses
 * @property {Drop[]} drops
 * @property {boolean} samples_withheld
 * @property {string[]} notices
 * @property {Metric[]} metrics
 *
 * @typedef {{ id: string, role: string, thread: number | null, inputs: string[], stream_time: number | null }} Task
 *
 * @typedef {object} Restore
 * @property {string} store
 * @property {number} partition
 * @property {boolean} is_standby
 * @property {number} start_offset
 * @property {number} offset
 * @property {number} end_offset
 * @property {number | null} time_left_ms
 *
 * @typedef {{ topic: string, partition: number, offset: number }} Origin
 * @typedef {{ join: string, reason: string, key: string | null, timestamp: number, origin: Origin | null }} Miss
 *
 * @typedef {object} Drop
 * @property {string} reason
 * @property {number} at
 * @property {number} timestamp
 * @property {number} stream_time
 * @property {Origin | null} origin
 * @property {string | null} key
 * @property {string | null} error
 *
 * @typedef {Record<string, string>} Labels
 * @typedef {{ name: string, labels: Labels, value: number }} Metric
 */

/** The instances that answered. @param {Status} status */
export function present(status) {
  return status.instances.filter((instance) => "state" in instance);
}

/** The instances that did not. @param {Status} status */
export function absent(status) {
  return status.instances.filter((instance) => "error" in instance);
}

/** The stream time of each running task that has one. @param {Status} status @param {number} [subtopology] */
export function streamTimes(status, subtopology) {
  return present(status)
    .flatMap((instance) => instance.tasks)
    .filter((task) => task.role === "active" && (subtopology === undefined || task.id.startsWith(`${subtopology}_`)))
    .flatMap((task) => task.stream_time ?? []);
}

/** The part of some restores that is done, from 0 to 1. @param {Restore[]} restores */
export function restored(restores) {
  const whole = restores.reduce((sum, it) => sum + it.end_offset - it.start_offset, 0);
  const done = restores.reduce((sum, it) => sum + it.offset - it.start_offset, 0);
  return whole > 0 ? Math.min(1, Math.max(0, done / whole)) : 1;
}

/** Why a record failed, without the origin that the error begins with. @param {Drop} drop */
export function cause({ error, origin }) {
  const where = origin && `topic \`${origin.topic}\` partition ${origin.partition} offset ${origin.offset}: `;
  return where && error?.startsWith(where) ? error.slice(where.length) : error;
}
