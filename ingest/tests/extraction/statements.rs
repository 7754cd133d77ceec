//! Which wordings state a fact, and which only put two names side by side.

use std::collections::BTreeSet;

use crate::evidence;

#[track_caller]
fn states(text: &str, expected: &[&str]) {
    let triples = evidence(text).triples;
    let found: BTreeSet<_> = triples
        .iter()
        .map(|fact| format!("{} {} {}", fact.subject, fact.relation, fact.object))
        .collect();
    assert_eq!(
        found,
        expected.iter().map(|&fact| fact.to_owned()).collect(),
        "in {text:?}"
    );
}

#[test]
fn use_is_stated_in_many_ways() {
    for text in [
        "Red Kite has recently deployed a new version of Nettle.",
        "Nettle is a backdoor that has been used only by the Red Kite group.",
        "We took apart Red Kite's newest implant, Nettle.",
        "Nettle, which Red Kite uses for access, is small.",
        "Nettle has been attributed to Red Kite.",
        "Red Kite is the group behind Nettle.",
        "Our team attributes the Nettle backdoor to Red Kite.",
    ] {
        states(text, &["Red Kite hasAssociatedMalware Nettle"]);
    }
}

#[test]
fn lists_are_shared_out() {
    states(
        "Red Kite and Blue Fox both use Nettle and Pliers.",
        &[
            "Red Kite hasAssociatedMalware Nettle",
            "Red Kite usesTool Pliers",
            "Blue Fox hasAssociatedMalware Nettle",
            "Blue Fox usesTool Pliers",
        ],
    );
    states(
        "Red Kite ran Nettle, while Blue Fox ran Dusk.",
        &[
            "Red Kite hasAssociatedMalware Nettle",
            "Blue Fox hasAssociatedMalware Dusk",
        ],
    );
}

#[test]
fn denials_questions_and_co_mentions_state_nothing() {
    for text in [
        "Red Kite has never used Nettle.",
        "There is no sign that Nettle was deployed by Red Kite.",
        "Did Red Kite use Nettle?",
        "We do not attribute Nettle to Red Kite.",
        "Our talk covers Red Kite and then Nettle.",
        "Red Kite did not target banks.",
        "To study Red Kite, we ran Pliers.",
    ] {
        states(text, &[]);
    }
}

#[test]
fn comparisons_give_nothing_to_the_other_side() {
    states(
        "Unlike Blue Fox, Red Kite uses Nettle.",
        &["Red Kite hasAssociatedMalware Nettle"],
    );
    states(
        "Red Kite uses Nettle, which resembles Dusk.",
        &["Red Kite hasAssociatedMalware Nettle"],
    );
}

#[test]
fn references_reach_back_and_are_less_sure() {
    let text = "Red Kite uses Dusk. The group also ran Pliers. It targets hospitals.";
    states(
        text,
        &[
            "Red Kite hasAssociatedMalware Dusk",
            "Red Kite usesTool Pliers",
            "Red Kite hasTargetedField healthcare",
        ],
    );
    let confidences: Vec<_> = evidence(text)
        .triples
        .iter()
        .map(|fact| fact.confidence)
        .collect();
    assert!(confidences.is_sorted_by(|a, b| a > b), "{confidences:?}");
}

#[test]
fn a_report_about_one_actor_gives_it_the_malware_that_it_dwells_on() {
    let text = "The Red Kite group is back after a long and quiet summer.\nNettle is a small backdoor with a plain and simple design.\nNettle keeps a log.\nNettle sleeps a lot.";
    states(text, &["Red Kite hasAssociatedMalware Nettle"]);
}

#[test]
fn one_malware_delivers_another() {
    states("Dusk then downloads Nettle.", &["Dusk delivers Nettle"]);
    states(
        "Mail brings in Dusk, and Dusk then loads Nettle (T1055).",
        &["Dusk delivers Nettle", "Nettle usesTechnique T1055"],
    );
    states("Nettle is dropped by Dusk.", &["Dusk delivers Nettle"]);
    states("Ember kills Nettle and Dusk.", &[]);
    states(
        "Dusk is a downloader for Nettle.",
        &["Dusk delivers Nettle"],
    );
    states("The files are Dusk and a loader for Nettle.", &[]);
}

#[test]
fn origin_is_not_victim() {
    states(
        "The Brazil-based group Red Kite breached Chilean insurers.",
        &[
            "Red Kite originatesFrom Brazil",
            "Red Kite targetsLocation Chile",
            "Red Kite hasTargetedField insurance",
        ],
    );
    states(
        "Red Kite targets companies based in Peru.",
        &["Red Kite targetsLocation Peru"],
    );
    states(
        "Red Kite, a Spanish-speaking group, attacks with lures about Peru.",
        &[],
    );
}

#[test]
fn a_sector_word_in_another_sense_is_no_victim() {
    states("Red Kite targets the media player and bank accounts.", &[]);
    states(
        "Red Kite deployed Ember at two hospitals.",
        &[
            "Red Kite hasAssociatedMalware Ember",
            "Red Kite hasTargetedField healthcare",
        ],
    );
    states(
        "Energy and mining firms were hit by Ember.",
        &[
            "Ember hasTargetedField energy",
            "Ember hasTargetedField mining",
        ],
    );
}

#[test]
fn aliases_attach_to_the_first_name() {
    states(
        "Red Kite, also known as Blue Fox or APT99, exploited CVE-2020-0601.",
        &[
            "Red Kite hasAlias Blue Fox",
            "Red Kite hasAlias APT99",
            "Red Kite exploits CVE-2020-0601",
        ],
    );
}

#[test]
fn campaigns_have_actors_and_software() {
    states(
        "During Operation Snow, Red Kite installed Nettle.",
        &[
            "Red Kite hasAssociatedCampaign Operation Snow",
            "Red Kite hasAssociatedMalware Nettle",
            "Operation Snow usesMalware Nettle",
        ],
    );
}

#[test]
fn an_observable_indicates_only_where_the_report_says_so() {
    states(
        "Nettle beacons to c2.example[.]net once an hour.",
        &["c2.example.net indicates Nettle"],
    );
    states(
        "Nettle connects to google.com and to 10.0.0.1 as a test.",
        &[],
    );
    states(
        "Our notes on Nettle are at https://blog.example.org/notes for you.",
        &[],
    );
    states(
        "The Nettle backdoor is back.\nNettle is new.\nDusk is old.\nIndicators of compromise\n192.0.2.8\n192.0.2.9\tDusk C2\nReferences\nexample.org",
        &["192.0.2.8 indicates Nettle", "192.0.2.9 indicates Dusk"],
    );
}

#[test]
fn kinship_politics_and_versions_state_nothing() {
    for text in [
        "Nettle has the same delivery chain as Dusk.",
        "Red Kite wrote an offshoot of Dusk.",
        "Red Kite wrote code based on the source of Dusk.",
        "Red Kite acts in the interest of Syria.",
        "Red Kite struck during tensions between India and Pakistan.",
        "Red Kite sells attacks to North Korea threat actors.",
        "The Red Kite group is old. Red Kite is busy. Iran moved against Israel.",
        "IOCs\nNettle (1.2.22.0)",
    ] {
        states(text, &[]);
    }
}

#[test]
fn a_list_of_lines_completes_its_sentence() {
    for bullet in ["- ", "• ", ""] {
        states(
            &format!(
                "Red Kite has run the following:\n{bullet}Nettle\n{bullet}Dusk\n\
                 Blue Fox struck these countries:\n{bullet}Peru\n{bullet}Chile"
            ),
            &[
                "Red Kite hasAssociatedMalware Nettle",
                "Red Kite hasAssociatedMalware Dusk",
                "Blue Fox targetsLocation Peru",
                "Blue Fox targetsLocation Chile",
            ],
        );
    }
}

#[test]
fn a_heading_does_not_run_on_into_its_indicators() {
    states(
        "The Red Kite group is an old one, and Red Kite is known to all of us.\nIndicators\nbad[.]net\n203.0.113[.]9",
        &[
            "bad.net indicates Red Kite",
            "203.0.113.9 indicates Red Kite",
        ],
    );
}

#[test]
fn a_second_verb_keeps_the_first_subject() {
    for text in [
        "Red Kite hacked Blue Fox and then installed Nettle.",
        "Red Kite, an arm of Blue Fox, installed Nettle.",
        "Unlike Blue Fox and others, Red Kite relies on Nettle.",
    ] {
        states(text, &["Red Kite hasAssociatedMalware Nettle"]);
    }
    states(
        "Nettle is mailed out and spread by Red Kite and was later dropped by Dusk.",
        &[
            "Red Kite hasAssociatedMalware Nettle",
            "Dusk delivers Nettle",
        ],
    );
}

#[test]
fn respectively_pairs_two_lists() {
    states(
        "Red Kite and Blue Fox struck Peru and Chile, respectively.",
        &[
            "Red Kite targetsLocation Peru",
            "Blue Fox targetsLocation Chile",
        ],
    );
}

#[test]
fn what_is_ruled_out_taken_back_or_acted_out_is_no_fact() {
    for text in [
        "Red Kite has never tried T1486.",
        "Analysts ruled out that Red Kite ran Nettle.",
        "Nettle was once attributed to Red Kite, which proved wrong.",
        "The testers simulated Red Kite using Pliers.",
    ] {
        states(text, &[]);
    }
}

#[test]
fn victims_are_found_by_name_and_as_recipients() {
    states(
        "Red Kite breached Initech and Dutch Skyways in May.",
        &[
            "Red Kite hasTargetedField Initech",
            "Red Kite hasTargetedField Dutch Skyways",
        ],
    );
    states(
        "Globex Studios was attacked by Red Kite with Nettle.",
        &[
            "Red Kite hasTargetedField Globex Studios",
            "Red Kite hasAssociatedMalware Nettle",
        ],
    );
    states(
        "Red Kite went after hospitals.",
        &["Red Kite hasTargetedField healthcare"],
    );
    states(
        "Red Kite sent Nettle to hospitals.",
        &[
            "Red Kite hasAssociatedMalware Nettle",
            "Red Kite hasTargetedField healthcare",
        ],
    );
    states(
        "Red Kite works for the Cuban government.",
        &["Red Kite originatesFrom Cuba"],
    );
}

#[test]
fn a_forecast_or_a_refuted_claim_states_nothing() {
    for text in [
        "Red Kite could target hospitals in Peru.",
        "Red Kite will deploy Nettle in the future.",
        "Rumours that Red Kite deployed Nettle proved false.",
        "The story that Red Kite ran Nettle is incorrect.",
    ] {
        states(text, &[]);
    }
    states(
        "Red Kite deployed Nettle, which was a false flag.",
        &["Red Kite hasAssociatedMalware Nettle"],
    );
}

#[test]
fn a_hedged_statement_stays_under_the_line_to_filter_at() {
    let confidence = |text| evidence(text).triples[0].confidence;
    assert!(confidence("Red Kite reportedly deployed Nettle.") < 0.8);
    assert!(confidence("We think with low confidence that Red Kite deployed Nettle.") < 0.8);
    assert!(confidence("The suspected spy group Red Kite deployed Nettle in May.") > 0.9);
}

#[test]
fn a_denial_leaves_the_other_half_of_its_sentence() {
    states(
        "Red Kite never ran Dusk but deployed Nettle.",
        &["Red Kite hasAssociatedMalware Nettle"],
    );
    states(
        "Red Kite relied on T1059 but not on T1486.",
        &["Red Kite usesTechnique T1059"],
    );
}

#[test]
fn other_attackers_acts_do_not_go_to_the_last_one_named() {
    states(
        "Red Kite deployed Nettle. An unidentified crew struck in May. The attackers ran Pliers.",
        &["Red Kite hasAssociatedMalware Nettle"],
    );
    states(
        "Red Kite deployed Nettle.\nBlue Fox deployed Dusk.\nHospitals were attacked on a quiet Tuesday in the spring.",
        &[
            "Red Kite hasAssociatedMalware Nettle",
            "Blue Fox hasAssociatedMalware Dusk",
        ],
    );
    states(
        "Red Kite took the servers of Blue Fox to deploy Nettle.",
        &["Red Kite hasAssociatedMalware Nettle"],
    );
}

#[test]
fn a_digression_ends_with_its_paragraph() {
    states(
        "Red Kite is a patient and well-funded espionage group.\nRed Kite is back.\nRed Kite is busy.\n\
         Last year, Blue Fox deployed Dusk.\nThe attackers also ran Pliers.",
        &[
            "Blue Fox hasAssociatedMalware Dusk",
            "Red Kite usesTool Pliers",
        ],
    );
}

#[test]
fn a_defanged_address_that_a_threat_uses_indicates_it() {
    states(
        "Nettle uploads files to drop-zone[.]top.",
        &["drop-zone.top indicates Nettle"],
    );
    states("Red Kite sent mail that spoofed trusty-bank[.]com.", &[]);
    states(
        "Nettle tests connectivity by contacting daily-paper.fr.",
        &[],
    );
}

#[test]
fn an_associate_does_not_take_the_subjects_acts() {
    states(
        "Red Kite is a crew with ties to Blue Fox, notorious for attacking hospitals.",
        &["Red Kite hasTargetedField healthcare"],
    );
}

#[test]
fn a_headline_without_a_name_is_not_of_the_reports_actor() {
    states(
        "The Red Kite group deployed Nettle this spring.\nRelated Posts\nFresh Wave of Spam Attacks Hospitals Across Peru",
        &["Red Kite hasAssociatedMalware Nettle"],
    );
}

#[test]
fn an_actor_seldom_named_in_a_long_report_is_not_its_subject() {
    let report = |length| {
        let filler = "We then looked at the logs of each machine in turn. ".repeat(length);
        let opening =
            "The Red Kite group broke up some years ago. We all remember Red Kite from that time.";
        format!("{opening} {filler}The attackers ran Pliers.")
    };
    states(&report(20), &["Red Kite usesTool Pliers"]);
    states(&report(250), &[]);
}
