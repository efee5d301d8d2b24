from mailward.domain.money.budget import Task, usual_reservation


async def test_the_usual_reservation_is_just_enough_for_a_short_mail(world):
    await world.receive(await world.desk("model"))
    await world.run_jobs()
    (task,) = await world.all(Task)
    usual = usual_reservation(world.model.rates, world.model.abilities)
    assert task.reservation <= usual < task.reservation * 1.1
