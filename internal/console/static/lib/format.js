// Numbers and times for people.

const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });
const relative = new Intl.RelativeTimeFormat('en', { style: 'narrow' });
const timeOfDay = new Intl.DateTimeFormat('en', { timeStyle: 'medium', hourCycle: 'h23' });
const dayAndTime = new Intl.DateTimeFormat('en', { month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', hourCycle: 'h23' });
const fullTime = new Intl.DateTimeFormat('en', { dateStyle: 'medium', timeStyle: 'medium', hourCycle: 'h23' });

export const count = (n) => whole.format(n);
export const compact = (n) => short.format(n);
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;
export const rate = (n) => (n > 0 && n < 10 ? n.toFixed(1) : count(n));
export const milliseconds = (ms) => (ms < 1000 ? `${rate(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);
export const moment = (time) => fullTime.format(new Date(time));
export const sentence = (text) => text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1));

export function bytes(n) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);
  return `${power > 0 ? rate(n / 1024 ** power) : n} ${units[power]}`;
}

/** Returns the local time of day, with the date unless that is today. */
export function clock(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? timeOfDay : dayAndTime).format(date);
}

/** Returns the time so many minutes ago, in RFC 3339 and to the second. */
export const minutesAgo = (minutes) => new Date(Date.now() - minutes * 60_000).toISOString().replace(/\.\d+/, '');

/** Returns the distance from now, such as "3m ago" or "in 20s". */
export function fromNow(time) {
  const seconds = (new Date(time) - Date.now()) / 1000;
  const [unit, size] = [['day', 86400], ['hour', 3600], ['minute', 60]].find(([, s]) => Math.abs(seconds) >= s) ?? ['second', 1];
  return Math.abs(seconds) < 1 ? 'just now' : relative.format(Math.trunc(seconds / size), unit);
}
