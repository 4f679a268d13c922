import { useApi } from "../api/queries";
import type { List, Model } from "../api/types";
import { Select } from "../ui/fields";

export function ModelSelect({
  value,
  onChange,
}: {
  value: string | null;
  onChange: (model: string) => void;
}) {
  const models = useApi<List<Model>>("/models");
  // An assistant may name a model that is not listed, such as one of OpenAI's.
  const names = new Set([...(value ? [value] : []), ...(models.data?.data.map(({ id }) => id) ?? [])]);
  const options = [...names].sort().map((id) => ({ id, label: id }));
  return (
    <Select label="Model" options={options} value={value} onChange={onChange} help={models.error?.message} />
  );
}
