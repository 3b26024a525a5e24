// What the playground starts with. Each example is JSON text, as the editors show it.

const ORDER = `{
  "id": "a1f3c9",
  "source": "/shop/checkout",
  "type": "order.paid",
  "data": {
    "id": 10482,
    "total": 249.90,
    "customer": {
      "name": "Acme Ltd",
      "email": "buyer@example.com",
      "country": "DE"
    },
    "items": [{"sku": "DESK-2", "qty": 1}]
  }
}`;

export const EXAMPLES = [
  {
    title: 'Large orders, as a chat message',
    filters: `[
  {"prefix": {"type": "order."}},
  {
    "any": [
      {"exact": {"data.customer.country": "US"}},
      {"sql": "data.total > 100"}
    ]
  }
]`,
    transformer: `{
  "define": {"who": "$.data.customer.name"},
  "template": {
    "text": "<who> paid <$.data.total>"
  }
}`,
    event: ORDER,
  },
  {
    title: 'SQL, and removing personal fields',
    filters: `{
  "sql": "type LIKE 'order.%' AND data.items[*].sku IN ('DESK-2', 'LAMP-1')"
}`,
    transformer: `{
  "pipeline": [
    {"command": ["delete", "$.data.customer.email"]},
    {"command": ["upper_case", "$.data.customer.name"]}
  ]
}`,
    event: ORDER,
  },
  {
    title: 'A RocketMQ selector, and jq',
    filters: `{
  "sql92": "data.total BETWEEN 100 AND 500 AND data.coupon IS NULL"
}`,
    transformer: `{
  "jq": ".data |= {id, units: ([.items[].qty] | add)}"
}`,
    event: ORDER,
  },
  {
    title: 'An EventBridge pattern',
    filters: `{
  "pattern": {
    "type": [{"prefix": "order."}],
    "data": {
      "total": [{"numeric": [">", 100]}],
      "items": {"sku": ["DESK-2"], "qty": [1]}
    }
  }
}`,
    transformer: `{
  "template": {"order": "<$.data.id>"}
}`,
    event: ORDER,
  },
  {
    title: 'CEL, with a regular expression',
    filters: `{
  "cel": "data.customer.email.matches('@example[.](com|org)$') && data.items.exists(i, i.sku == 'DESK-2' && i.qty > 0)"
}`,
    transformer: `{
  "template": {"country": "<$.data.customer.country>"}
}`,
    event: ORDER,
  },
];
