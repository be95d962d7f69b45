export const currency = "EUR";
export const total: number = "250";
