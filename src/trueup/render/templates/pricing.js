// Pricing other costs. This follows prices.py, rules.py and choice.py in decision/, with groups for customers.

const NO_CAMPAIGN = { contacted: 0, caught: 0, stake: 0, outlay: 0, full: false };
// The groups' means have six digits, so two figures that differ by less than this share are tied.
const TIE = 1e-5;

/**
 * For one customer of a group, as `expected` or as things fell: what contact would bring back if every churner
 * stayed, and what it costs whether or not anyone does.
 */
function account(groups, place, settings, expected) {
  let stake = settings.value * (expected ? groups.expected : groups.lost)[place];
  let outlay = settings.offer * groups.offer[place];
  if (groups.incentive.length) {
    const toChurners = (expected ? groups.incentive_expected : groups.incentive_churned)[place];
    stake -= toChurners;
    outlay += settings.uptake * (groups.incentive[place] - toChurners);
  }
  return { stake, outlay };
}

function gain({ stake, outlay }, settings) {
  return settings.saveRate * stake - outlay;
}

/** How much of each group is contacted: the largest expected gains first, while there is a gain and room. */
function byExpectedGain(groups, settings) {
  const gains = groups.share.map((_, place) => gain(account(groups, place, settings, true), settings));
  const wanted = [...gains.keys()].filter((place) => gains[place] > 0).sort((a, b) => gains[b] - gains[a]);
  const customers = groups.share.reduce((sum, share) => sum + share, 0);
  let room = settings.capacity < 1 ? settings.capacity * groups.room * customers : Infinity;
  const taken = gains.map(() => 0);
  for (const place of wanted) {
    taken[place] = Math.min(groups.share[place], room);
    room -= taken[place];
  }
  return taken;
}

/** What comes of contacting as `contact` says, for each customer. `caught` is a share of the churners. */
function campaign(lists, contact, settings) {
  const total = { ...NO_CAMPAIGN };
  let churners = 0;
  for (const groups of lists) {
    contact(groups, settings).forEach((share, place) => {
      const { stake, outlay } = account(groups, place, settings, false);
      total.contacted += share;
      total.stake += share * stake;
      total.outlay += share * outlay;
      total.caught += share * groups.churned[place];
      churners += groups.share[place] * groups.churned[place];
    });
  }
  const full = settings.capacity < 1 && total.contacted > settings.capacity * (1 - TIE);
  return { ...total, caught: total.caught / churners, full };
}

/** Each rule's campaign and its cost for 1,000 customers, the best rule that needs no model, and the one to use. */
function price(data, settings) {
  const atRisk = settings.value * data.atRisk;
  const campaigns = {
    nobody: NO_CAMPAIGN,
    everyone: campaign(data.by_value, (groups) => groups.share, settings),
    "value-only": campaign(data.by_value, byExpectedGain, settings),
    "expected-value": campaign(data.by_model, byExpectedGain, settings),
  };
  const rules = {};
  for (const [name, each] of Object.entries(campaigns)) {
    const feasible = name !== "everyone" || settings.capacity >= 1;
    rules[name] = { ...each, feasible, cost: atRisk - 1000 * gain(each, settings) };
  }
  const better = (best, name) =>
    rules[name].feasible && rules[name].cost < rules[best].cost - TIE * atRisk ? name : best;
  const baseline = ["everyone", "value-only"].reduce(better, "nobody");
  const chosen = data.has_lift ? better(baseline, "expected-value") : baseline;
  const { stake, outlay, cost } = rules[chosen];
  return { rules, baseline, chosen, saving: rules[baseline].cost - cost, breakEven: stake > 0 ? outlay / stake : null };
}
