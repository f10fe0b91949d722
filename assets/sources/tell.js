/**
 * Sends a value to `bind_component` in dugong_core/web/sources/inputs.py.
 * It goes as state, which outlasts an interrupted rerun, with a serial that tells it from an
 * equal value before it.
 * @param {{setStateValue: (name: string, value: object) => void}} component
 * @param {string} name
 * @param {unknown} value
 */
export function tell(component, name, value) {
  component.setStateValue(name, { value, serial: Math.random() });
}
