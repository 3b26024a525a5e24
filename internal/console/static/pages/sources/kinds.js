// What the console knows of each kind of source: its name, where its secret comes from and where its URL goes.

export const [GENERIC, NATS] = ['generic', 'nats'];

// `chosen` says that the user chooses the secret, and the sender does not hand it out.
export const KINDS = new Map([
  ['github', {
    title: 'GitHub',
    chosen: true,
    secret: 'You choose it, and enter it at GitHub as the webhook’s Secret.',
    where: 'In the repository’s or the organisation’s Settings, open Webhooks and add one. This is its Payload URL, and the source’s secret is its Secret.',
  }],
  ['gitlab', {
    title: 'GitLab',
    chosen: true,
    secret: 'You choose it, and enter it at GitLab as the webhook’s Secret token. Or paste the signing token that GitLab made.',
    where: 'In the project’s or the group’s Settings, open Webhooks and add one. This is its URL, and the source’s secret is its Secret token.',
  }],
  ['stripe', {
    title: 'Stripe',
    secret: 'The endpoint’s signing secret, whsec_…, which Stripe shows once you have given it the URL above.',
    where: 'In Stripe’s Dashboard, open Webhooks and add a destination. This is its Endpoint URL, which in live mode must use HTTPS.',
  }],
  ['shopify', {
    title: 'Shopify',
    secret: 'The key that the store’s Webhooks page says they are signed with, or for an app its client secret.',
    where: 'In the store’s Settings, open Notifications and then Webhooks, and create one in the format JSON. This is its URL, which must use HTTPS.',
  }],
  ['slack', {
    title: 'Slack',
    secret: 'The Signing Secret on the app’s Basic Information page.',
    where: 'In the app’s settings this is the Request URL of Event Subscriptions, or of a slash command. The bus answers Slack’s challenge.',
  }],
  ['standardwebhooks', {
    title: 'Standard Webhooks',
    secret: 'The endpoint’s signing secret, whsec_…, which the sender shows once you have given it the URL above.',
    where: 'Add this as an endpoint at any sender that follows Standard Webhooks, or that sends through Svix.',
  }],
  [GENERIC, {
    title: 'Other webhook',
    chosen: true,
    secret: 'Paste the sender’s secret, or choose one and give it to the sender.',
    where: 'Have the sender POST to this URL.',
  }],
  [NATS, { title: 'NATS stream' }],
]);

/** Returns "hmac", "header", "basic", "bearer" or "none" for the `verify` of a generic source. */
export const proofOf = (verify) => (typeof verify === 'string' ? verify : Object.keys(verify)[0]);

/** Returns the URL of a path of the API. It is resolved against the console's own, and so keeps a proxy's prefix. */
export const publicURL = (path) => new URL(`.${path}`, document.baseURI);
