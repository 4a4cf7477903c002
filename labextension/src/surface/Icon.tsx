// Line icons on a grid of 16.

const PATHS = {
  add: "M8 3v10M3 8h10",
  undo: "M5.5 3 2.5 6l3 3M3 6h6.5a3.5 3.5 0 0 1 0 7H7",
  redo: "m10.5 3 3 3-3 3M13 6H6.5a3.5 3.5 0 0 0 0 7H9",
  arrange: "M1.5 6.5h4v3h-4zM10.5 2.5h4v3h-4zM10.5 10.5h4v3h-4zM5.5 8H8M10.5 4H8v8h2.5",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  note: "M2.5 2.5h11v7l-4 4h-7zM13.5 9.5h-4v4M5 5.5h6M5 8h3",
  load: "M1.5 13V3.5h4L7 5h6v2M1.5 13l2-6h11l-2 6z",
  run: "M4.5 2.8v10.4L13 8z",
  until: "M3 3.2v9.6L10 8zM13 3v10",
  trial: "M6 2h4M6.8 2v4.5L3 13a.7.7 0 0 0 .6 1h8.8a.7.7 0 0 0 .6-1L9.2 6.5V2M4.8 10h6.4",
  stop: "M4 4h8v8H4z",
  remove: "M3 4.5h10M6.5 4.5v-2h3v2M4.5 4.5l.5 9h6l.5-9",
  rename: "m3 13 .6-3L11 2.6 13.4 5 6 12.4z",
  duplicate: "M5.5 5.5h8v8h-8zM2.5 10.5v-8h8",
  bypass: "M1.5 11H4a4 5.5 0 0 1 8 0h2.5M7 11h2",
  open: "M9.5 2.5h4v4M13.5 2.5 9 7M6.5 13.5h-4v-4M2.5 13.5 7 9",
  help: "M5.7 6a2.3 2.3 0 1 1 3.4 2C8.4 8.4 8 8.9 8 9.8M8 12.5v.1",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg className="jf-icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
